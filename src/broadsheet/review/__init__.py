"""The review desk: a local web application in which a person checks and corrects the results of a run."""
