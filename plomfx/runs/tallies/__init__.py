"""Statistics of large arrays over a study's runs, in memory that does not grow with the runs."""
