"""What the policies that ask a model share: its tools, and the transcript that it reads."""
