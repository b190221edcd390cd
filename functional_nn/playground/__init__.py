"""The playground: a page on which rules race live, served on loopback or shown in a notebook.

The page sends requests and draws the replies. All training and geometry is done here.
"""
