"""Each task has an `Evaluation`, with its scores and their baseline. A score that the rows cannot give is NaN."""
