"""One file for each command: it parses, calls a workflow and fills in a report."""
