"""Speech in speech: hide one recording in another, and get it back."""
