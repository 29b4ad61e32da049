"""The attributes that a message gives its turn."""

from netlift._shared.signals.classifier import built_in
from netlift._shared.signals.message import labels_of


def message_attributes(message, previous, classifier=None):
    return labels_of(message, previous, classifier or built_in()).attributes()
