//! naga leaves the number of layers out of the size of an array of images, and no instruction of
//! SPIR-V asks for that alone. So the question for samples, which our images never have, stands in.

use naga::{Expression, ImageQuery, Module};
use spirv::{Dim, Op};

use super::spir_v::{SpirV, instruction};

impl SpirV {
    pub(super) fn ask_for_layers_as_samples(&mut self) {
        let arrays = self.all(Op::TypeImage).filter(|it| it[2] == Dim::Dim2D as u32 && it[4] == 1);
        let arrays: Vec<_> = arrays.map(|words| words[0]).collect();
        let images = self.all(Op::Load).chain(self.all(Op::Image));
        let images: Vec<_> = images.filter(|it| arrays.contains(&it[0])).map(|it| it[1]).collect();
        for at in (0..self.instructions.len()).rev() {
            let query = &self.instructions[at];
            if !matches!(query.op, Op::ImageQuerySize | Op::ImageQuerySizeLod)
                || !images.contains(&query.words[2])
            {
                continue;
            }
            let [vector, result, image] = [0, 1, 2].map(|word| query.words[word]);
            let number = self.all(Op::TypeVector).find(|it| it[0] == vector).expect("a size")[1];
            let [size, width, height, layers] = self.new_ids();
            self.instructions[at].words[1] = size;
            let code = [
                instruction(Op::CompositeExtract, [number, width, size, 0]),
                instruction(Op::CompositeExtract, [number, height, size, 1]),
                instruction(Op::ImageQuerySamples, [number, layers, image]),
                instruction(Op::CompositeConstruct, [vector, result, width, height, layers]),
            ];
            self.instructions.splice(at + 1..at + 1, code);
        }
    }
}

/// Once naga has read the module.
pub(super) fn restore(module: &mut Module) {
    for (_, function) in module.functions.iter_mut() {
        for (_, expression) in function.expressions.iter_mut() {
            if let Expression::ImageQuery { query: query @ ImageQuery::NumSamples, .. } = expression
            {
                *query = ImageQuery::NumLayers;
            }
        }
    }
}
