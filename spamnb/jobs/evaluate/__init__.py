"""How well the filter would do on given mail: the run, its metrics and the report."""
