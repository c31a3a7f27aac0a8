"""The mathematics. Knows neither mail nor SQL."""
