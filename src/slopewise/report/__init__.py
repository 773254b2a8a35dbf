"""The summary, the report and the plots, for any kind of model."""
