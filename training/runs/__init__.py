"""A whole run, from one config to one weights file. The YAML files are the shipped models' runs."""
