"""The messages of holdfast_sink.proto, built from its compiled descriptor."""

from importlib.resources import files
from types import SimpleNamespace

from google.protobuf import descriptor_pool, message_factory

# A pool of its own cannot clash with the messages of a sink's libraries.
_file = descriptor_pool.DescriptorPool().AddSerializedFile(
    files("holdfast_sink").joinpath("holdfast_sink.binpb").read_bytes()
)

SERVICE = _file.services_by_name["Sink"]

pb = SimpleNamespace(
    **{
        name: message_factory.GetMessageClass(message)
        for name, message in _file.message_types_by_name.items()
    }
)
