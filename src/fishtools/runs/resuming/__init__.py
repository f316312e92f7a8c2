"""`resume`: reads the old record, and works out what the new run takes from it."""
