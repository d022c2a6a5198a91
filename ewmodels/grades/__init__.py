"""Grade forecasts: what grade will this student get next term?"""
