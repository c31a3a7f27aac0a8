"""Times are kept in seconds, and given by people in days."""

DAY_SECONDS = 24 * 3600
