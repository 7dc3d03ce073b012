//! One step's inputs and attributes. Whatever is left unread refuses the step, so that nothing
//! in a model is ever ignored.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::{Refusal, Value, invalid};
use crate::math::tensor::Array;
use crate::model::import::{Attribute, Step};
use crate::model::network::Edit;

pub(crate) struct Call<'a> {
    pub step: &'a Step,
    pub opset: i64,
    pub edit: &'a Edit,
    inputs: Vec<Option<Value>>,
    read_inputs: RefCell<HashSet<usize>>,
    read_attributes: RefCell<HashSet<&'static str>>,
    is_handed_on: Cell<bool>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        step: &'a Step,
        opset: i64,
        edit: &'a Edit,
        inputs: Vec<Option<Value>>,
    ) -> Self {
        let (read_inputs, read_attributes, is_handed_on) = Default::default();
        Self { step, opset, edit, inputs, read_inputs, read_attributes, is_handed_on }
    }

    /// With no input left out.
    pub(super) fn of(step: &'a Step, opset: i64, edit: &'a Edit, inputs: Vec<Value>) -> Self {
        Self::new(step, opset, edit, inputs.into_iter().map(Some).collect())
    }

    /// A step of another operator, which must read the attributes that are neither read yet nor `kept`.
    pub(super) fn handed_on(&self, operator: &str, kept: &[&str]) -> Step {
        self.is_handed_on.set(true);
        let (mut step, read) = (self.step.clone(), self.read_attributes.borrow());
        step.attributes.retain(|name, _| !read.contains(&**name) && !kept.contains(&&**name));
        Step { operator: operator.into(), ..step }
    }

    pub(super) fn check_all_read(&self) -> Result<(), Refusal> {
        let (inputs, attributes) = (self.read_inputs.borrow(), self.read_attributes.borrow());
        let unread = |&i: &usize| self.inputs[i].is_some() && !inputs.contains(&i);
        if let Some(i) = (0..self.inputs.len()).find(unread) {
            return Err(Refusal::Unsupported(format!("its input '{}'", self.step.inputs[i])));
        }
        let unread = self.step.attributes.keys().find(|name| !attributes.contains(name.as_str()));
        let unread = unread.filter(|_| !self.is_handed_on.get());
        unread.map_or(Ok(()), |name| Err(Refusal::Unsupported(format!("the attribute '{name}'"))))
    }

    pub(crate) fn optional(&self, i: usize) -> Option<Value> {
        self.read_inputs.borrow_mut().insert(i);
        self.inputs.get(i).cloned().flatten()
    }

    pub(crate) fn input(&self, i: usize) -> Result<Value, Refusal> {
        self.optional(i).ok_or_else(|| invalid(format!("its input {} is missing", i + 1)))
    }

    /// At least one.
    pub(crate) fn inputs(&self) -> Result<Vec<Value>, Refusal> {
        (0..self.inputs.len().max(1)).map(|i| self.input(i)).collect()
    }

    pub(crate) fn constant(&self, i: usize) -> Result<Array, Refusal> {
        match self.input(i)? {
            Value::Constant(constant) => Ok(constant),
            Value::Computed(_) => Err(Refusal::NotConstant(self.step.inputs[i].clone())),
        }
    }

    pub(super) fn optional_constant(&self, i: usize) -> Result<Option<Array>, Refusal> {
        self.optional(i).map(|_| self.constant(i)).transpose()
    }

    /// For attributes that cannot change an inference's result.
    pub(crate) fn allow(&self, names: &[&'static str]) {
        self.read_attributes.borrow_mut().extend(names);
    }

    pub(crate) fn numbers(&self, name: &'static str) -> Result<Option<Array>, Refusal> {
        self.allow(&[name]);
        match self.step.attributes.get(name) {
            None => Ok(None),
            Some(Attribute::Numbers(numbers)) => Ok(Some(numbers.clone())),
            Some(_) => Err(Refusal::Unsupported(format!("this kind of '{name}'"))),
        }
    }

    /// What older opsets give as an attribute, and newer ones as input `i`.
    pub(crate) fn setting(&self, name: &'static str, i: usize) -> Result<Option<Array>, Refusal> {
        self.numbers(name)?.map_or_else(|| self.optional_constant(i), |numbers| Ok(Some(numbers)))
    }

    pub(super) fn list_setting(
        &self,
        name: &'static str,
        i: usize,
    ) -> Result<Option<Vec<i64>>, Refusal> {
        Ok(self.setting(name, i)?.as_ref().map(integers_of))
    }

    pub(crate) fn list(&self, name: &'static str) -> Result<Option<Vec<i64>>, Refusal> {
        Ok(self.numbers(name)?.as_ref().map(integers_of))
    }

    pub(crate) fn real(&self, name: &'static str, usual: f32) -> Result<f32, Refusal> {
        Ok(only(name, self.numbers(name)?, usual.into())? as f32)
    }

    pub(crate) fn integer(&self, name: &'static str, usual: i64) -> Result<i64, Refusal> {
        Ok(only(name, self.numbers(name)?, usual as f64)? as i64)
    }

    pub(crate) fn flag(&self, name: &'static str) -> Result<bool, Refusal> {
        Ok(self.integer(name, 0)? != 0)
    }

    /// Refuses any value but the usual one.
    pub(crate) fn require(&self, name: &'static str, usual: i64) -> Result<(), Refusal> {
        match self.integer(name, usual)? {
            value if value == usual => Ok(()),
            value => Err(Refusal::Unsupported(format!("{name} = {value}"))),
        }
    }

    pub(super) fn text(&self, name: &'static str) -> Result<&'a str, Refusal> {
        self.allow(&[name]);
        match self.step.attributes.get(name) {
            Some(Attribute::Text(text)) => Ok(text),
            _ => Err(invalid(format!("it has no {name}"))),
        }
    }

    /// One of `options`, of which the first is the usual one.
    pub(crate) fn choice(
        &self,
        name: &'static str,
        options: &[&'static str],
    ) -> Result<&'static str, Refusal> {
        self.allow(&[name]);
        match self.step.attributes.get(name) {
            None => Ok(options[0]),
            Some(Attribute::Text(text)) => {
                let chosen = options.iter().copied().find(|option| option == text);
                chosen.ok_or_else(|| Refusal::Unsupported(format!("{name} = '{text}'")))
            }
            Some(_) => Err(invalid(format!("its {name} is not text"))),
        }
    }
}

pub(super) fn integers_of(constant: &Array) -> Vec<i64> {
    constant.values().map(|value| value as i64).collect()
}

pub(super) fn only(name: &str, numbers: Option<Array>, usual: f64) -> Result<f64, Refusal> {
    match numbers {
        None => Ok(usual),
        Some(numbers) if numbers.count() == 1 => Ok(numbers.get(0)),
        Some(_) => Err(invalid(format!("its {name} is not one number"))),
    }
}

pub(super) fn sizes(list: &[i64]) -> Result<Vec<usize>, Refusal> {
    let size = |&len: &i64| u32::try_from(len).map(|len| len as usize);
    let sizes: Result<_, _> = list.iter().map(size).collect();
    sizes.map_err(|_| invalid(format!("{list:?} are not sizes")))
}

/// A negative one counts from the end.
pub(super) fn axis(axis: i64, rank: usize) -> Result<usize, Refusal> {
    let counted = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    counted
        .filter(|&a| a < rank)
        .ok_or_else(|| invalid(format!("there is no axis {axis} among {rank}")))
}

/// All of them, if there is no list.
pub(super) fn axes(list: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>, Refusal> {
    let Some(list) = list else { return Ok((0..rank).collect()) };
    let axes = list.iter().map(|&a| axis(a, rank)).collect::<Result<Vec<_>, _>>()?;
    let is_distinct = axes.iter().collect::<HashSet<_>>().len() == axes.len();
    if is_distinct { Ok(axes) } else { Err(invalid(format!("the axes {list:?} repeat"))) }
}
