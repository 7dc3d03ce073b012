//! Reads a dump under the layout and type that make it most like what is expected.

use std::sync::{Arc, OnceLock};

use crate::diagnose::{DiagnoseError, Diagnosis, Dump, Form, Question};
use crate::math::layout::{Addressing, Layout};
use crate::math::tensor::Tensor;

/// Where a tensor lies in its dump.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub memory: Addressing,
    pub form: Form,
    /// Whether that fits better than chance, or is as in the dumps before it.
    pub is_sure: bool,
    /// How it was read, as a sentence, if there is more to that than its layout.
    pub note: Option<String>,
}

#[derive(Clone)]
pub(super) struct Reading {
    pub got: Arc<Tensor>,
    pub place: Place,
}

pub(super) struct Reader<'a> {
    pub dump: &'a Dump,
    /// The layout that the user gave.
    pub forced: Option<&'a Layout>,
    /// That of the dumps before it.
    usual: Option<&'a Layout>,
    /// The first that fitted better than chance.
    shown: OnceLock<Reading>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        dump: &'a Dump,
        forced: Option<&'a Layout>,
        usual: Option<&'a Layout>,
    ) -> Self {
        Self { dump, forced, usual, shown: OnceLock::new() }
    }

    /// The maps' means alone let several layouts beat chance, so each `expected` chooses anew.
    pub(super) fn like(&self, expected: &Tensor) -> Result<Reading, DiagnoseError> {
        let unpack = |layout| Question::of_copy(expected).in_layout(layout).unpack(self.dump);
        let best = unpack(self.forced)?;
        if let Some(shown) = self.shown.get().filter(|_| !best.is_read) {
            return Ok(shown.clone());
        }
        let (is_shown, planar) = (best.is_read, Layout::known("nchw"));
        let layouts = self.usual.into_iter().chain([&planar]).filter(|_| !is_shown);
        let read = layouts.into_iter().find_map(|layout| unpack(Some(layout)).ok()).unwrap_or(best);
        let is_sure =
            is_shown || Some(read.memory.layout()) == self.usual || expected.shape().area() == 1;
        let place = Place { memory: read.memory, form: read.form, is_sure, note: read.note };
        let reading = Reading { got: Arc::new(read.got), place };
        if is_shown {
            self.shown.get_or_init(|| reading.clone());
        }
        Ok(reading)
    }
}

impl Reading {
    /// `None` if the diagnosis found no layout.
    pub(super) fn of(diagnosis: &Diagnosis) -> Option<Self> {
        let Diagnosis { memory, form, note, got, .. } = diagnosis;
        let place =
            Place { memory: memory.clone(), form: *form, is_sure: true, note: note.clone() };
        diagnosis.layout().map(|_| Self { got: Arc::new(got.clone()), place })
    }
}

impl Place {
    /// `None` if the dump has become too short since it was first read.
    pub(super) fn read(&self, dump: &Dump) -> Option<Tensor> {
        let Form { start, number } = self.form;
        let (shape, values) =
            (self.memory.shape(), (start < dump.len()).then(|| dump.values_from(start, number))?);
        let last = self.memory.address(shape.index(shape.count() - 1));
        (last < values.len()).then(|| self.memory.unpack(&values))
    }
}
