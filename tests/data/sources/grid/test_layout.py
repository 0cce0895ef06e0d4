from reading import columns_of, for_training, saved_as


def test_a_sign_that_belongs_to_a_name_stays():
    assert list(columns_of(saved_as("t.csv", "# of rooms,y\n1,2\n3,4\n"), for_training("y"))) == ["# of rooms", "y"]
    assert list(columns_of(saved_as("t.csv", "# a,y\n1,2\n3,4\n"), for_training("# a", "y"))) == ["# a", "y"]
