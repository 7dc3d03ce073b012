//! Attention and Einsum, which are matrix products with their axes rearranged.

use super::call::sizes;
use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, filled, invalid};
use crate::math::op::{Function, Reduction};
use crate::math::tensor::{ChannelOrder, Number, TensorType, count_of};

/// An operand of Einsum, with a letter for each axis. Those that an ellipsis stands for are digits.
struct Lettered {
    value: Value,
    letters: Vec<u8>,
}

impl Lowering {
    pub(super) fn contraction(&mut self, call: &Call) -> Lowered {
        match call.step.operator.as_str() {
            "Attention" => self.attention(call),
            "Einsum" => self.einsum(call),
            _ => Err(Refusal::Operator),
        }
    }

    fn attention(&mut self, call: &Call) -> Lowered {
        // The first is for an output that is not supported, and all floats have one precision.
        call.allow(&["qk_matmul_output_mode", "softmax_precision"]);
        let [queries, keys, values] =
            [(0, "q_num_heads"), (1, "kv_num_heads"), (2, "kv_num_heads")].map(|(i, heads)| {
                self.heads(&call.input(i)?, sizes(&[call.integer(heads, 0)?])?[0])
            });
        let queries = queries?;
        let &[n, heads, rows, depth] = queries.dims() else { unreachable!("heads have four axes") };
        let [keys, values] = [keys, values].map(|shared| self.for_each_head(&shared?, heads));
        let (keys, values) = (self.transpose(&keys?, &[0, 1, 3, 2])?, values?);
        let columns = keys.dims()[3];

        let queries = self.scaled(&queries, call.real("scale", (depth as f32).sqrt().recip())?)?;
        let mut scores = self.product(&queries, &keys)?;
        let cap = call.real("softcap", 0.0)?;
        if cap != 0.0 {
            let ratio = self.scaled(&scores, cap.recip())?;
            let squashed = self.unary(Function::Tanh, &ratio)?;
            scores = self.scaled(&squashed, cap)?;
        }
        let is_earlier = |i: usize| (i % columns <= i / columns).into();
        let causal =
            call.flag("is_causal")?.then(|| filled(vec![rows, columns], Number::Bool, is_earlier));
        let masks: Vec<_> = call.optional(3).into_iter().chain(causal.transpose()?).collect();
        for mask in &masks {
            if mask.dims().last() != Some(&columns) {
                return Err(Refusal::Unsupported("a mask that is shorter than the keys".into()));
            }
            let bias = match mask.ty().number {
                Number::Bool => self.select(mask, &0.0.into(), &f32::NEG_INFINITY.into())?,
                _ => mask.clone(),
            };
            scores = self.binary(Function::Add, &scores, &bias)?;
        }
        let mut weights = self.softmax(&scores, &[3], false)?;
        if !masks.is_empty() {
            // A query that may see no key gets zeros.
            let peak = self.reduce(&scores, Reduction::Max, &[3])?;
            let is_blind = self.test(Function::Equal, &peak, &f32::NEG_INFINITY.into())?;
            weights = self.select(&is_blind, &0.0.into(), &weights)?;
        }
        let mixed = self.product(&weights, &values)?;
        if call.input(0)?.rank() == 4 {
            return Ok(mixed);
        }
        let tokens = self.transpose(&mixed, &[0, 2, 1, 3])?;
        let dims = vec![n, rows, heads * values.dims()[3]];
        self.convert(&tokens, &TensorType::new(tokens.ty().number, dims, ChannelOrder::Last))
    }

    /// As (N, heads, tokens, depth).
    fn heads(&mut self, x: &Value, count: usize) -> Lowered {
        check_computable(x.dims())?;
        match *x.dims() {
            [_, _, _, _] => Ok(x.clone()),
            [n, tokens, width] if count > 0 => {
                let split = self.reshape(x, vec![n, tokens, count, width / count])?;
                self.transpose(&split, &[0, 2, 1, 3])
            }
            _ => Err(invalid(format!("{:?} has no {count} heads", x.dims()))),
        }
    }

    /// Neighbouring heads of queries may share one of keys and values.
    fn for_each_head(&mut self, x: &Value, heads: usize) -> Lowered {
        match x.dims()[1] {
            own if own == heads => Ok(x.clone()),
            own if heads.is_multiple_of(own) => {
                self.take(x, 1, &filled(vec![heads], Number::I64, |i| (i / (heads / own)) as f64)?)
            }
            own => Err(invalid(format!("{heads} heads cannot share {own}"))),
        }
    }

    fn einsum(&mut self, call: &Call) -> Lowered {
        let (mut operands, wanted) = parse(call.text("equation")?, call.inputs()?)?;
        let mut result = operands.remove(0);
        while !operands.is_empty() {
            let next = operands.remove(0);
            let later = operands.iter().flat_map(|operand| &operand.letters);
            let kept: Vec<_> = later.chain(&wanted).copied().collect();
            result = self.contract(result, next, &kept)?;
        }
        let result = self.summed(result, |letter| wanted.contains(letter))?;
        self.arranged(&result, &wanted)
    }

    /// Sums over the letters that are not `kept`.
    fn contract(&mut self, a: Lettered, b: Lettered, kept: &[u8]) -> Result<Lettered, Refusal> {
        let a = self.summed(a, |letter| kept.contains(letter) || b.letters.contains(letter))?;
        let b = self.summed(b, |letter| kept.contains(letter) || a.letters.contains(letter))?;
        let (shared, rows): (Vec<u8>, Vec<u8>) =
            a.letters.iter().partition(|l| b.letters.contains(l));
        let (batch, inner): (Vec<u8>, Vec<u8>) = shared.iter().partition(|l| kept.contains(l));
        let columns: Vec<_> = b.letters.iter().copied().filter(|l| !shared.contains(l)).collect();

        let [left, right] = [(&a, [&rows, &inner]), (&b, [&inner, &columns])].map(|(x, matrix)| {
            let turned = self.arranged(x, &[&batch[..], matrix[0], matrix[1]].concat())?;
            let sides = matrix.map(|letters| count_of(&x.lengths(letters)));
            self.reshape(&turned, [&x.lengths(&batch)[..], &sides].concat())
        });
        let product = self.matrix_product(&left?, &right?, None)?;
        let dims =
            [&product.dims()[..batch.len()], &a.lengths(&rows), &b.lengths(&columns)].concat();
        Ok(Lettered {
            value: self.reshape(&product, dims)?,
            letters: [batch, rows, columns].concat(),
        })
    }

    fn summed(&mut self, x: Lettered, is_kept: impl Fn(&u8) -> bool) -> Result<Lettered, Refusal> {
        let over: Vec<_> = (0..x.letters.len()).filter(|&i| !is_kept(&x.letters[i])).collect();
        let letters: Vec<_> = x.letters.iter().copied().filter(is_kept).collect();
        let sums = self.reduce(&x.value, Reduction::Sum, &over)?;
        Ok(Lettered { value: self.reshape(&sums, x.lengths(&letters))?, letters })
    }

    fn arranged(&mut self, x: &Lettered, letters: &[u8]) -> Lowered {
        self.transpose(&x.value, &x.axes(letters).collect::<Vec<_>>())
    }
}

impl Lettered {
    fn axes(&self, letters: &[u8]) -> impl Iterator<Item = usize> {
        letters.iter().filter_map(|letter| self.letters.iter().position(|own| own == letter))
    }

    fn lengths(&self, letters: &[u8]) -> Vec<usize> {
        self.axes(letters).map(|axis| self.value.dims()[axis]).collect()
    }
}

/// The operands, and the result's letters.
fn parse(equation: &str, inputs: Vec<Value>) -> Result<(Vec<Lettered>, Vec<u8>), Refusal> {
    let misfit = || invalid(format!("'{equation}' does not fit its inputs"));
    let text = equation.replace(' ', "");
    let (left, right) = text.split_once("->").map_or((&*text, None), |(l, r)| (l, Some(r)));
    let spelled = |term: &str, unnamed: usize| {
        let digits: String = ('0'..='9').take(unnamed).collect::<Vec<_>>().iter().rev().collect();
        if !term.replacen("...", "", 1).bytes().all(|letter| letter.is_ascii_alphabetic()) {
            return Err(misfit());
        }
        let letters = term.replacen("...", &digits, 1).into_bytes();
        match (1..letters.len()).any(|i| letters[..i].contains(&letters[i])) {
            true => Err(Refusal::Unsupported(format!("the diagonal in '{equation}'"))),
            false => Ok(letters),
        }
    };
    if left.split(',').count() != inputs.len() {
        return Err(misfit());
    }
    let operand = |(term, value): (&str, Value)| {
        let letters = spelled(term, (value.rank() + 3).saturating_sub(term.len()))?;
        if letters.len() == value.rank() { Ok(Lettered { value, letters }) } else { Err(misfit()) }
    };
    let operands = left.split(',').zip(inputs).map(operand).collect::<Result<Vec<_>, _>>()?;

    let uses = |letter: &u8| operands.iter().filter(|it| it.letters.contains(letter)).count();
    let lone = (b'A'..=b'z').filter(|letter| uses(letter) == 1).map(char::from);
    let implied: String = "...".chars().chain(lone).collect();
    let unnamed = (b'0'..=b'9').filter(|digit| uses(digit) > 0).count();
    let wanted = spelled(right.unwrap_or(&implied), unnamed)?;
    if wanted.iter().all(|letter| uses(letter) > 0) {
        Ok((operands, wanted))
    } else {
        Err(misfit())
    }
}
