//! Times several kernels on one layer, or several variants of a user's, and checks each.

use std::path::PathBuf;
use std::sync::Arc;

use super::{BenchError, Measurement, SeededWorkload};
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, EngineError, Job, RunMode};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::kernel::Kernel;
use crate::debug::check::{self, Case, CheckError};
use crate::math::op::Op;
use crate::math::tensor::{Index, Precision, Tensor};
use crate::model::scene::Layer;

/// The reference judges one output in each of this many parts: that which is furthest from `auto`'s.
const PARTS: usize = 256;

pub struct Contest {
    /// The path of convscope, for child processes.
    program: PathBuf,
    engine: Engine,
    case: Case,
    workload: SeededWorkload,
    /// What `auto` gives, once a kernel has needed it.
    usual: Option<Tensor>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kernel: Kernel,
    /// Or why it was not timed.
    pub measurement: Result<Measurement, String>,
    /// What is wrong with it, in whole sentences.
    pub faults: Vec<String>,
    /// Why only its values were checked, as a sentence.
    pub unsimulated: Option<String>,
}

impl Contest {
    pub fn new(program: PathBuf, gpu: Arc<Gpu>, case: Case) -> Result<Self, BenchError> {
        let workload = SeededWorkload::new(case.layer.bare_op(case.input)?)?;
        Ok(Self { program, engine: Engine::new(gpu, RunMode::Once), case, workload, usual: None })
    }

    pub fn op(&self) -> &Op {
        &self.workload.op
    }

    pub fn enter(&mut self, kernel: &Kernel, progress: &Progress) -> Result<Entry, BenchError> {
        let (mut faults, mut unsimulated) = (Vec::new(), None);
        let measurement = match self.measure(kernel, &mut faults, &mut unsimulated, progress) {
            Ok(measurement) => Ok(measurement),
            Err(
                why @ (BenchError::NotRun(_)
                | BenchError::Check(CheckError::Refused(_))
                | BenchError::Engine(
                    EngineError::Plan(_)
                    | EngineError::Gpu(GpuError::CutShort | GpuError::Shader(_)),
                )),
            ) => Err(why.to_string()),
            Err(error) => return Err(error),
        };
        Ok(Entry { kernel: kernel.clone(), measurement, faults, unsimulated })
    }

    fn measure(
        &mut self,
        kernel: &Kernel,
        faults: &mut Vec<String>,
        unsimulated: &mut Option<String>,
        progress: &Progress,
    ) -> Result<Measurement, BenchError> {
        kernel.check(self.op()).map_err(|why| BenchError::NotRun(why.to_string()))?;
        if let Some(path) = kernel.path() {
            let trial = check::trial(&self.program, kernel, Some(&self.case), progress)?;
            let symptoms = trial.symptoms;
            *unsimulated = trial.unsimulated;
            faults.extend(symptoms.iter().map(|symptom| symptom.text.clone()));
            if symptoms.iter().any(|symptom| symptom.kind.is_dangerous()) {
                return Err(BenchError::NotRun("it failed its first try".into()));
            }
            // The child read the files for itself, and may have tried a later save.
            let saved = Kernel::read(path).and_then(|saved| saved.variants(kernel.swept()));
            if !saved.is_ok_and(|saved| saved[0] == *kernel) {
                return Err(BenchError::NotRun("its files have changed".into()));
            }
        }
        progress.check().map_err(CheckError::from)?;

        let (gpu, precision) = (self.engine.gpu().clone(), self.case.precision);
        let (median, snapshot, method) = self.workload.time(&mut self.engine, kernel, precision)?;
        let got = gpu.scoped(|| snapshot.result().value.read(&gpu)).map_err(EngineError::from)?;
        let suspects = furthest(&got, self.usual()?);
        let mut check = self.workload.judge(&gpu, &snapshot, suspects)?;
        if !check.passed && precision == Precision::F16 && kernel.path().is_some() {
            check.passed = self.only_rounds(kernel, &got)?;
        }
        faults.extend((!check.passed).then(|| {
            format!(
                "On the whole layer, output {} is wrong: {}.",
                check.worst_at, got[check.worst_at]
            )
        }));
        Ok(Measurement { median, check, method })
    }

    /// Whether summing in f16 explains what it `got`. A large bias makes that rounding coarse enough
    /// to hide a fault, so the same must hold with none.
    fn only_rounds(&mut self, kernel: &Kernel, got: &Tensor) -> Result<bool, BenchError> {
        let input = Tensor::clone(&self.workload.input.to_tensor());
        let input = input.map(|value| Precision::F16.round(value));
        let layer = Layer { bias: vec![0.0], ..self.case.layer.clone() };
        let unbiased = SeededWorkload::new(layer.bare_op(self.case.input)?)?;
        let without_bias = self.result(&unbiased.job(kernel, Precision::F16))?;
        Ok(check::is_right_in_f16(self.op(), &input, got)
            && check::is_right_in_f16(&unbiased.op, &input, &without_bias))
    }

    fn usual(&mut self) -> Result<&Tensor, EngineError> {
        let usual = match self.usual.take() {
            Some(usual) => usual,
            None => self.result(&self.workload.job(&Kernel::Auto, self.case.precision))?,
        };
        Ok(self.usual.insert(usual))
    }

    fn result(&mut self, job: &Job) -> Result<Tensor, EngineError> {
        let (snapshot, gpu) = (self.engine.run(job)?, self.engine.gpu());
        Ok(gpu.scoped(|| snapshot.result().value.read(gpu))?)
    }
}

impl Entry {
    /// Such as "TILE=8 workgroup=8x8". It is empty unless the kernel is a variant.
    pub fn settings(&self) -> String {
        self.kernel.swept().iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    }

    /// Of those that are known to be right. `auto` takes no part.
    pub fn fastest(entries: &[Self]) -> Option<&Self> {
        let right = entries
            .iter()
            .filter(|it| it.faults.is_empty() && it.unsimulated.is_none() && !it.kernel.is_auto());
        let timed = right.filter_map(|it| Some((it.measurement.as_ref().ok()?.median, it)));
        timed.min_by_key(|&(time, _)| time).map(|(_, entry)| entry)
    }
}

/// A random sample would miss a few wrong outputs among millions. NaN is furthest of all.
fn furthest(got: &Tensor, usual: &Tensor) -> Vec<Index> {
    let count = got.values().len();
    let distance = |offset: &usize| (got.values()[*offset] - usual.values()[*offset]).abs();
    let length = count.div_ceil(PARTS);
    let parts = (0..count).step_by(length).map(|start| start..count.min(start + length));
    let offsets = parts.filter_map(|part| part.max_by(|a, b| distance(a).total_cmp(&distance(b))));
    offsets.map(|offset| got.shape().index(offset)).collect()
}
