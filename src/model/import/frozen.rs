//! The ends of a frozen TensorFlow graph, which tf2onnx has to be told.

use std::collections::HashSet;

use super::wire::fields;

/// Fields of TensorFlow's `GraphDef` and `NodeDef`.
const NODE: u64 = 1;
const NAME: u64 = 1;
const OPERATION: u64 = 2;
const INPUT: u64 = 3;

/// Tensors' names, with commas between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Ends {
    pub inputs: String,
    pub outputs: String,
}

impl Ends {
    /// The placeholders, and what is computed and never read.
    pub(super) fn of(graph: &[u8]) -> Self {
        let texts = |node, number| fields(node, number).filter_map(|it| str::from_utf8(it).ok());
        let read = fields(graph, NODE).flat_map(|node| texts(node, INPUT));
        // `^name` waits for a node, and `name:1` reads its second result.
        let read: HashSet<_> =
            read.filter_map(|input| input.trim_start_matches('^').split(':').next()).collect();
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for node in fields(graph, NODE) {
            let Some(name) = texts(node, NAME).next() else { continue };
            match texts(node, OPERATION).next() {
                Some("Placeholder") => inputs.push(format!("{name}:0")),
                Some("Const" | "NoOp") => {}
                _ if read.contains(name) => {}
                _ => outputs.push(format!("{name}:0")),
            }
        }
        Self { inputs: inputs.join(","), outputs: outputs.join(",") }
    }
}
