"""A tool and a turn that do nothing but leave spans."""

import netlift


@netlift.tool
def look(name):
    return name


@netlift.turn
def reply(message):
    return "Done."
