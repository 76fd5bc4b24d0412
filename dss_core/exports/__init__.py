"""Other tools' formats. Each is a stage; those that hold labels skip unlabelled scenes."""
