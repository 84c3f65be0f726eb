"""One module for each forge, behind one small interface. `connect.py` says what such a module has."""
