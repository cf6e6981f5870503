"""What the policies that ask a model share: requests, tools, and the transcript that it reads."""
