"""Step 3: an object, as its engine reads it, to the data of an event."""
