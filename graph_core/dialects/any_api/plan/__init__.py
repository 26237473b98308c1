"""Works out from the schema what to ask for, and which rows that gives. Free of I/O."""
