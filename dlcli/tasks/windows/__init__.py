"""Windows over series: the calendar, the order of the rows, and the plain task that forecasts build on."""
