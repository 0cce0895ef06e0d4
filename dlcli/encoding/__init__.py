"""What was fitted on the data, and the arrays that it makes of rows."""
