size: large
