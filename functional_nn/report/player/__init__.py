"""The player: rules side by side as they learn, as one fragment of HTML.

Python works out every position and answer from the models, and the script only draws them.
"""
