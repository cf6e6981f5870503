"""The little that the rules know of human language: where a sentence ends, and lists of phrases."""
