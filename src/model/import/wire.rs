//! Checks an ONNX file's Protocol Buffers framing, and rewrites it in the form that `rten-onnx` reads.
//!
//! That parser allocates whatever length a field claims and recurses as deep as graphs nest. It also
//! refuses packed `dims`, `ints` and `floats`, which every writer built on `onnx.proto3` makes.

use rten_onnx::protobuf::varint::{encode_varint, read_varint};

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH: u64 = 2;
const FIXED_32: u64 = 5;
/// A nested message's length is always written in this many bytes, so it can be filled in last.
const LENGTH_BYTES: usize = 5;
/// Messages within messages. A graph in a step takes three, and a deeper one is left unread.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy)]
enum Message {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    Value,
    Type,
    TensorType,
    Shape,
    /// One with no messages inside.
    Flat,
}

/// A sparse initializer, which the parser would skip.
#[derive(Default)]
pub(super) struct Sparse {
    /// Two tensors, in the form that it reads.
    pub values: Vec<u8>,
    pub indices: Vec<u8>,
    pub dims: Vec<usize>,
}

/// What a field with a length holds.
enum Content {
    Nested(Message),
    /// Numbers of this wire type.
    Packed(u64),
    /// Bytes that the parser takes only if they are UTF-8.
    Text,
    Unread,
    Plain,
}

impl Message {
    /// The numbers are those of `onnx.proto`.
    fn content(self, field: u64, depth: usize) -> Content {
        use Content::*;
        match (self, field) {
            (Self::Model, 7) => Nested(Self::Graph),
            (Self::Attribute, 6) if depth < MAX_DEPTH => Nested(Self::Graph),
            (Self::Graph, 1) => Nested(Self::Node),
            (Self::Graph | Self::Attribute, 5) => Nested(Self::Tensor),
            (Self::Graph, 11 | 12) => Nested(Self::Value),
            (Self::Node, 5) => Nested(Self::Attribute),
            (Self::Value, 2) => Nested(Self::Type),
            (Self::Type, 1) => Nested(Self::TensorType),
            (Self::TensorType, 2) => Nested(Self::Shape),
            (Self::Model, 8 | 14) | (Self::Tensor, 13) | (Self::Shape, 1) => Nested(Self::Flat),
            (Self::Attribute, 7) => Packed(FIXED_32),
            (Self::Attribute, 8) | (Self::Tensor, 1) => Packed(VARINT),
            (Self::Attribute, 4) => Text,
            (Self::Model | Self::Graph | Self::Type, _) | (Self::Attribute, 6 | 9) => Unread,
            _ => Plain,
        }
    }
}

/// `None` if the framing is broken.
pub(super) fn normalised(model: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(model.len());
    rewrite(Message::Model, model, &mut out, 0).map(|()| out)
}

/// Those of the main graph. `None` if the framing is broken.
pub(super) fn sparse_tensors(model: &[u8]) -> Option<Vec<Sparse>> {
    let mut tensors = Vec::new();
    for graph in fields(model, 7) {
        for message in fields(graph, 15) {
            let mut sparse = Sparse::default();
            for (field, out) in [(1, &mut sparse.values), (2, &mut sparse.indices)] {
                for tensor in fields(message, field) {
                    rewrite(Message::Tensor, tensor, out, 0)?;
                }
            }
            // Packed or not, they are varints end to end.
            let dims: Vec<_> = fields(message, 3).flatten().copied().collect();
            let mut dims = &dims[..];
            while !dims.is_empty() {
                sparse.dims.push(read_varint(&mut dims).ok()?.try_into().ok()?);
            }
            tensors.push(sparse);
        }
    }
    Some(tensors)
}

fn rewrite(message: Message, mut bytes: &[u8], out: &mut Vec<u8>, depth: usize) -> Option<()> {
    while !bytes.is_empty() {
        let start = bytes;
        let tag = read_varint(&mut bytes).ok()?;
        let (field, wire_type) = (tag >> 3, tag & 7);
        let mut value = take(wire_type, &mut bytes)?;
        match if wire_type == LENGTH { message.content(field, depth) } else { Content::Plain } {
            Content::Nested(inner) => {
                out.extend(encode_varint(tag, &mut [0; 10]));
                out.extend([0; LENGTH_BYTES]);
                let body = out.len();
                rewrite(inner, value, out, depth + 1)?;
                let length = (out.len() - body) as u64;
                for (i, byte) in out[body - LENGTH_BYTES..body].iter_mut().enumerate() {
                    *byte = (length >> (7 * i)) as u8 & 0x7f | u8::from(i + 1 < LENGTH_BYTES) << 7;
                }
            }
            Content::Packed(wire_type) => {
                while !value.is_empty() {
                    out.extend(encode_varint(field << 3 | wire_type, &mut [0; 10]));
                    out.extend(take(wire_type, &mut value)?);
                }
            }
            Content::Unread => {}
            Content::Text if str::from_utf8(value).is_err() => {}
            Content::Text | Content::Plain => out.extend(&start[..start.len() - bytes.len()]),
        }
    }
    Some(())
}

/// Each node's value for `key` among its metadata, which the parser skips.
pub(super) fn node_metadata(model: &[u8], key: &str) -> Vec<Option<String>> {
    let value = |node| {
        let entry =
            fields(node, 9).find(|entry| fields(entry, 1).any(|it| it == key.as_bytes()))?;
        String::from_utf8(fields(entry, 2).next()?.into()).ok()
    };
    let graph = fields(model, 7).last().unwrap_or_default();
    fields(graph, 1).map(value).collect()
}

/// The values that have this number in a message, as far as its framing is whole.
pub(super) fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    let all = std::iter::from_fn(move || {
        let tag = read_varint(&mut message).ok()?;
        Some((tag, take(tag & 7, &mut message)?))
    });
    all.filter_map(move |(tag, value)| (tag >> 3 == number).then_some(value))
}

/// Splits off one value, without its length if it has one.
fn take<'a>(wire_type: u64, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match wire_type {
        VARINT => 1 + bytes.iter().position(|&byte| byte < 0x80)?,
        FIXED_64 => 8,
        LENGTH => read_varint(&mut *bytes).ok()?.try_into().ok()?,
        FIXED_32 => 4,
        _ => return None,
    };
    bytes.split_off(..length)
}
