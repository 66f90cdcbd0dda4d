"""The dashboard's views. They parse input and render templates; the logic is in the apps."""
