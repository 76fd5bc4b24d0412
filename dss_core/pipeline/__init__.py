"""The workflow: configuration, planning, the store, the stages and the command line."""
