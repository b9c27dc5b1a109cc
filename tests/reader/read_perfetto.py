"""Usage: read_perfetto.py TRACE
Parses a trace with Perfetto's published schema, and prints each track's events as JSON."""

import json
import sys

from google.protobuf.json_format import MessageToDict
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

with open(sys.argv[1], "rb") as file:
    trace = Trace.FromString(file.read())
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size, "some fields are not in the schema"

tracks = {}
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id
    if packet.HasField("track_descriptor"):
        described = packet.track_descriptor
        assert described.uuid not in tracks
        parent = tracks[described.parent_uuid]["path"] if described.parent_uuid else []
        tracks[described.uuid] = MessageToDict(described) | {
            "path": [*parent, described.name],
            "events": [],
        }
    else:
        event = MessageToDict(packet.track_event) | {"time": packet.timestamp}
        tracks[packet.track_event.track_uuid]["events"].append(event)
print(json.dumps(list(tracks.values())))
