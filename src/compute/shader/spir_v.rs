//! Edits that turn the SPIR-V of a Vulkan compute shader into what naga reads.

use std::collections::BTreeMap;
use std::path::Path;

use spirv::{
    BuiltIn, Decoration, ExecutionMode, GroupOperation, ImageFormat, MemorySemantics, Op, Scope,
    StorageClass,
};

use super::{Constant, LineMap, SourceLine, tools};
use crate::math::tensor::Precision;

/// Each `debugPrintfEXT` becomes a call to an empty function, whose name is this and the format.
pub const PRINT_PREFIX: &str = "debugPrintfEXT ";

const HEADER_WORDS: usize = 5;
/// The word of the header that is above every id.
const BOUND: usize = 3;
const WORKGROUP_SIZE: [u32; 2] = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];

pub(super) struct SpirV {
    header: Vec<u32>,
    pub(super) instructions: Vec<Instruction>,
}

pub(super) struct Instruction {
    pub op: Op,
    pub words: Vec<u32>,
}

pub(super) fn instruction<const N: usize>(op: Op, words: [u32; N]) -> Instruction {
    Instruction { op, words: words.into() }
}

fn string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

fn string_words(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

impl SpirV {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let parse = || {
            let (words, []) = bytes.as_chunks() else { return None };
            let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
            let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
            let mut instructions = Vec::new();
            while let Some(first) = rest.first() {
                let whole = rest.split_off(..(first >> 16) as usize)?;
                let (op, words) = (Op::from_u32(first & 0xffff)?, whole.get(1..)?.to_vec());
                instructions.push(Instruction { op, words });
            }
            (header[0] == spirv::MAGIC_NUMBER).then(|| Self { header: header.into(), instructions })
        };
        parse().ok_or("it is not SPIR-V, or is cut short".into())
    }

    /// Makes every specialisation constant a plain one. `constants` go by number or by name.
    /// Those that give the workgroup's size, if they are not among them, are set to `workgroup`.
    pub(super) fn specialised(
        mut self,
        constants: &[(String, Constant)],
        workgroup: [usize; 3],
    ) -> Result<Self, String> {
        let numbered = self.all(Op::Decorate).filter(|words| words[1] == Decoration::SpecId as u32);
        let numbered: Vec<_> = numbered.map(|words| (words[0], words[2].to_string())).collect();
        for (key, value) in constants {
            let named =
                |id| self.all(Op::Name).any(|name| name[0] == id && string(&name[1..]) == *key);
            let ids = numbered.iter().filter(|(id, number)| number == key || named(*id));
            let ids: Vec<_> = ids.map(|(id, _)| *id).collect();
            // Compilers drop constants that are not used, so a number need not be there.
            if ids.is_empty() && key.parse::<u32>().is_err() {
                return Err(format!("it has no specialisation constant named {key}"));
            }
            for id in ids {
                self.set(id, value.get())
                    .map_err(|reason| format!("the constant {key} {reason}"))?;
            }
        }
        for (side, id) in workgroup.into_iter().zip(self.workgroup_size_ids()) {
            // A compiler may declare one number twice.
            let number = numbered.iter().find(|(other, _)| *other == id).map(|(_, number)| number);
            for (id, _) in numbered.iter().filter(|(_, other)| Some(other) == number) {
                if self.all(Op::SpecConstant).any(|words| words[1] == *id) {
                    self.set(*id, side as f64)?;
                }
            }
        }
        self.instructions
            .retain(|i| i.op != Op::Decorate || i.words[1] != Decoration::SpecId as u32);
        for instruction in &mut self.instructions {
            instruction.op = match instruction.op {
                Op::SpecConstant => Op::Constant,
                Op::SpecConstantTrue => Op::ConstantTrue,
                Op::SpecConstantFalse => Op::ConstantFalse,
                op => op,
            };
        }
        if self.all(Op::SpecConstantOp).next().is_none() {
            return Ok(self);
        }
        Self::parse(&tools::fold_constants(&self.bytes())?)
    }

    pub(super) fn for_naga(mut self, precision: Precision, file: &str) -> (Vec<u8>, LineMap) {
        self.settle_workgroup();
        self.give_images_a_format(precision);
        self.spell_out_two_word_results();
        self.ask_for_layers_as_samples();
        self.split_combined_samplers();
        self.rewrite_signed_modulo();
        self.mark_subgroup_barriers();
        self.spell_out_elections();
        self.turn_prints_into_calls();
        // wgpu leaves rounding and denormals to the device.
        let float_controls =
            ExecutionMode::DenormPreserve as u32..=ExecutionMode::RoundingModeRTZ as u32;
        self.instructions.retain(|Instruction { op, words }| match op {
            Op::ExecutionMode => !float_controls.contains(&words[1]),
            Op::Extension => string(words) != "SPV_KHR_float_controls",
            _ => true,
        });
        let lines = self.take_lines(file);
        (self.bytes(), lines)
    }

    fn bytes(&self) -> Vec<u8> {
        let code = self.instructions.iter().flat_map(|Instruction { op, words }| {
            [(words.len() as u32 + 1) << 16 | *op as u32].into_iter().chain(words.iter().copied())
        });
        self.header.iter().copied().chain(code).flat_map(u32::to_le_bytes).collect()
    }

    pub(super) fn all(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        self.instructions.iter().filter(move |i| i.op == op).map(|i| &i.words[..])
    }

    pub(super) fn new_ids<const N: usize>(&mut self) -> [u32; N] {
        self.header[BOUND] += N as u32;
        std::array::from_fn(|i| self.header[BOUND] - 1 - i as u32)
    }

    fn set(&mut self, id: u32, value: f64) -> Result<(), String> {
        let ops = [Op::SpecConstant, Op::SpecConstantTrue, Op::SpecConstantFalse];
        let at = self.instructions.iter().position(|i| ops.contains(&i.op) && i.words[1] == id);
        let at = at.ok_or("is not a number")?;
        let ty = self.instructions[at].words[0];
        let is_type =
            |i: &&Instruction| matches!(i.op, Op::TypeInt | Op::TypeFloat) && i.words[0] == ty;
        self.instructions[at] = match self.instructions.iter().find(is_type) {
            None if value == 0.0 => instruction(Op::ConstantFalse, [ty, id]),
            None => instruction(Op::ConstantTrue, [ty, id]),
            Some(Instruction { words, .. }) => {
                let kind = match words.get(2) {
                    None => naga::ScalarKind::Float,
                    Some(0) => naga::ScalarKind::Uint,
                    Some(_) => naga::ScalarKind::Sint,
                };
                let scalar = naga::Scalar { kind, width: (words[1] / 8) as u8 };
                instruction(Op::Constant, [ty, id, Constant::new(value).bits(scalar)?])
            }
        };
        Ok(())
    }

    /// The constants that give the workgroup's size, if any do.
    fn workgroup_size_ids(&self) -> Vec<u32> {
        let mark = self.all(Op::Decorate).filter(|words| words[1..] == WORKGROUP_SIZE).last();
        let composites = self.all(Op::ConstantComposite).chain(self.all(Op::SpecConstantComposite));
        let composite = composites.filter(|words| mark.is_some_and(|it| it[0] == words[1])).last();
        let mode =
            self.all(Op::ExecutionModeId).find(|m| m[1] == ExecutionMode::LocalSizeId as u32);
        composite.or(mode).map_or(Vec::new(), |words| words[2..].to_vec())
    }

    fn value_of(&self, constant: u32) -> Option<u32> {
        self.all(Op::Constant).find(|words| words[1] == constant).map(|words| words[2])
    }

    /// A size that comes from constants overrides the execution mode, which is all that naga reads.
    fn settle_workgroup(&mut self) {
        let ids = self.workgroup_size_ids();
        self.instructions.retain(|i| i.op != Op::Decorate || i.words[1..] != WORKGROUP_SIZE);
        if ids.is_empty() {
            return;
        }
        let size: Vec<_> = ids.into_iter().filter_map(|id| self.value_of(id)).collect();
        let sizes = [ExecutionMode::LocalSize as u32, ExecutionMode::LocalSizeId as u32];
        for Instruction { op, words } in &mut self.instructions {
            if matches!(op, Op::ExecutionMode | Op::ExecutionModeId) && sizes.contains(&words[1]) {
                (*op, *words) = (Op::ExecutionMode, [&[words[0], sizes[0]], &size[..]].concat());
            }
        }
    }

    fn give_images_a_format(&mut self, precision: Precision) {
        const STORAGE: u32 = 2;
        let format = match precision {
            Precision::F32 => ImageFormat::Rgba32f,
            Precision::F16 => ImageFormat::Rgba16f,
        };
        for Instruction { op, words } in &mut self.instructions {
            if *op == Op::TypeImage && words[6..8] == [STORAGE, ImageFormat::Unknown as u32] {
                words[7] = format as u32;
            }
        }
    }

    /// naga takes a `sampler2D` for its image. So fetching a texel needs no sampler, and whatever
    /// does need one shares a new one.
    fn split_combined_samplers(&mut self) {
        let coupled: Vec<_> = self.all(Op::SampledImage).map(|words| words[1]).collect();
        let [sampler_type, pointer_type, sampler] = self.new_ids();
        let mut is_needed = false;
        for mut next in std::mem::take(&mut self.instructions) {
            match next.op {
                Op::Image if !coupled.contains(&next.words[2]) => next.op = Op::CopyObject,
                Op::ImageSampleExplicitLod if !coupled.contains(&next.words[2]) => {
                    let [loaded, both] = self.new_ids();
                    let image = std::mem::replace(&mut next.words[2], both);
                    self.instructions.extend([
                        instruction(Op::Load, [sampler_type, loaded, sampler]),
                        // naga does not look at this one's type.
                        instruction(Op::SampledImage, [sampler_type, both, image, loaded]),
                    ]);
                    is_needed = true;
                }
                _ => {}
            }
            self.instructions.push(next);
        }
        if is_needed {
            let class = StorageClass::UniformConstant as u32;
            let decorations = [Decoration::DescriptorSet, Decoration::Binding];
            let decorate = |decoration| instruction(Op::Decorate, [sampler, decoration as u32, 0]);
            self.insert_before(Op::Decorate, decorations.map(decorate));
            let declarations = [
                instruction(Op::TypeSampler, [sampler_type]),
                instruction(Op::TypePointer, [pointer_type, class, sampler_type]),
                instruction(Op::Variable, [pointer_type, sampler, class]),
            ];
            self.insert_before(Op::Function, declarations);
        }
    }

    pub(super) fn insert_before(&mut self, op: Op, new: impl IntoIterator<Item = Instruction>) {
        let at = self.instructions.iter().position(|i| i.op == op).unwrap_or_default();
        self.instructions.splice(at..at, new);
    }

    /// naga computes `%` through floats, which fails for vectors and for large numbers.
    fn rewrite_signed_modulo(&mut self) {
        for next in std::mem::take(&mut self.instructions) {
            if let (Op::SMod, &[ty, result, a, b]) = (next.op, &next.words[..]) {
                let [remainder, raised] = self.new_ids();
                self.instructions.extend([
                    instruction(Op::SRem, [ty, remainder, a, b]),
                    instruction(Op::IAdd, [ty, raised, remainder, b]),
                    instruction(Op::SRem, [ty, result, raised, b]),
                ]);
            } else {
                self.instructions.push(next);
            }
        }
    }

    /// naga tells a subgroup's barrier from a workgroup's by the memory that it orders, and not by
    /// its scope.
    fn mark_subgroup_barriers(&mut self) {
        let mut constants = Vec::new();
        for at in 0..self.instructions.len() {
            let Instruction { op: Op::ControlBarrier, words } = &self.instructions[at] else {
                continue;
            };
            let scope = self.all(Op::Constant).find(|constant| constant[1] == words[0]);
            let Some(&[ty, _, scope]) = scope else { continue };
            let mut semantics =
                MemorySemantics::from_bits_retain(self.value_of(words[2]).unwrap_or(0));
            semantics.set(MemorySemantics::SUBGROUP_MEMORY, scope == Scope::Subgroup as u32);
            let [id] = self.new_ids();
            constants.push(instruction(Op::Constant, [ty, id, semantics.bits()]));
            self.instructions[at].words[2] = id;
        }
        self.insert_before(Op::Function, constants);
    }

    /// naga lacks `subgroupElect`. The elected lane is the one with no active lane before it.
    fn spell_out_elections(&mut self) {
        while let Some(at) = self.instructions.iter().position(|i| i.op == Op::GroupNonUniformElect)
        {
            let [boolean, result, scope] =
                self.instructions[at].words[..].try_into().expect("it has a scope");
            let word = self.type_of(scope).expect("a scope is an integer");
            let [zero, one, before] = self.new_ids();
            let scan = GroupOperation::ExclusiveScan as u32;
            let code = [
                instruction(Op::GroupNonUniformIAdd, [word, before, scope, scan, one]),
                instruction(Op::IEqual, [boolean, result, before, zero]),
            ];
            self.instructions.splice(at..=at, code);
            let constants = [[word, zero, 0], [word, one, 1]];
            self.insert_before(Op::Function, constants.map(|it| instruction(Op::Constant, it)));
        }
    }

    /// The GPU then does nothing there, and the simulator prints.
    fn turn_prints_into_calls(&mut self) {
        let is_import = |i: &mut Instruction| {
            i.op == Op::ExtInstImport && string(&i.words[1..]) == "NonSemantic.DebugPrintf"
        };
        let Some(import) = self.instructions.extract_if(.., is_import).last() else { return };
        let is_print = |i: &Instruction| i.op == Op::ExtInst && i.words[2] == import.words[0];
        while let Some(at) = self.instructions.iter().position(is_print) {
            let words = self.instructions[at].words.clone();
            let (void, result, arguments) = (words[0], words[1], &words[5..]);
            let format = self.all(Op::String).find(|text| text[0] == words[4]);
            let name = format!("{PRINT_PREFIX}{}", string(format.map_or(&[], |text| &text[1..])));
            let types: Vec<_> = arguments.iter().filter_map(|&id| self.type_of(id)).collect();
            let [function, signature, label] = self.new_ids();
            let with =
                |op, first: &[u32], rest: &[u32]| Instruction { op, words: [first, rest].concat() };

            self.instructions[at] = with(Op::FunctionCall, &[void, result, function], arguments);
            self.insert_before(Op::Decorate, [with(Op::Name, &[function], &string_words(&name))]);
            self.insert_before(Op::Function, [with(Op::TypeFunction, &[signature, void], &types)]);
            self.instructions.push(instruction(Op::Function, [void, function, 0, signature]));
            for ty in types {
                let [parameter] = self.new_ids();
                self.instructions.push(instruction(Op::FunctionParameter, [ty, parameter]));
            }
            self.instructions.extend([
                instruction(Op::Label, [label]),
                instruction(Op::Return, []),
                instruction(Op::FunctionEnd, []),
            ]);
        }
    }

    /// Whatever makes a value has its type and then its id.
    fn type_of(&self, value: u32) -> Option<u32> {
        let types = [Op::TypeBool, Op::TypeInt, Op::TypeFloat, Op::TypeVector];
        let is_type = |id| types.into_iter().flat_map(|op| self.all(op)).any(|ty| ty[0] == id);
        // The second word of a type's own declaration is a width, which may equal any id.
        let others = self.instructions.iter().filter(|i| !types.contains(&i.op));
        let mut makers = others.filter(|i| i.words.get(1) == Some(&value));
        makers.rfind(|i| is_type(i.words[0])).map(|i| i.words[0])
    }

    fn take_lines(&mut self, main: &str) -> LineMap {
        let name =
            |words: &[u32]| Some(Path::new(&string(words)).file_name()?.display().to_string());
        let files: BTreeMap<_, _> =
            self.all(Op::String).filter_map(|words| Some((words[0], name(&words[1..])?))).collect();
        let (mut lines, mut offset) = (LineMap::new(main), 4 * HEADER_WORDS);
        self.instructions.retain(|Instruction { op, words }| {
            if let (Op::Line, [file, line, _]) = (op, &words[..])
                && let Some(file) = files.get(file)
            {
                lines.start(
                    offset,
                    SourceLine { file: file.as_str().into(), number: Some(*line as usize) },
                );
            }
            let is_code = !matches!(op, Op::Line | Op::NoLine | Op::Source | Op::SourceContinued);
            offset += if is_code { 4 * (words.len() + 1) } else { 0 };
            is_code
        });
        lines
    }
}
