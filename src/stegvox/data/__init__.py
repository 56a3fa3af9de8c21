"""Speech corpora, labelled data sets and splits."""
