"""Other instrumentations' spans without their text: what is stored of them, and how it is read."""
