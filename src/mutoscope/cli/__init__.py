"""The command line: parsing and printing. Torch is imported only once a command needs it."""
