from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from netlift_estimator._model.notes import Notes
from netlift_estimator._otlp.protobuf import spans_from_protobuf
from netlift_estimator._sessions.reading import read_sessions


def received(recording):
    """The recorded spans as a receiver would decode them."""
    return spans_from_protobuf(encode_spans(recording.spans).SerializeToString())


def sessions_of(recording, notes=None):
    return read_sessions(received(recording), notes or Notes())
