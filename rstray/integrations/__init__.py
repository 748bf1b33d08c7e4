"""rstray inside other libraries' pipelines. Each module needs its library installed."""
