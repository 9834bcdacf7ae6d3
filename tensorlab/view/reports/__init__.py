"""The view of each kind of object, built from diagrams, texts and charts."""
