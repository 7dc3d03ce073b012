//! Sizes as people type them: `3`, `3,5` or `3x5`.

use crate::math::conv::Padding;
use crate::math::tensor::{Index, Shape};

fn numbers(text: &str) -> Option<Vec<usize>> {
    text.split([',', 'x', '×'])
        .map(|number| number.trim().parse::<u32>().ok().map(|n| n as usize))
        .collect()
}

pub(crate) fn positive(text: &str) -> Result<usize, &'static str> {
    match numbers(text).as_deref() {
        Some(&[number @ 1..=usize::MAX]) => Ok(number),
        _ => Err("expected a whole number above 0, and under 2³²"),
    }
}

pub(crate) fn pair(text: &str) -> Result<[usize; 2], &'static str> {
    match numbers(text).filter(|numbers| !numbers.contains(&0)).as_deref() {
        Some(&[both]) => Ok([both, both]),
        Some(&[height, width]) => Ok([height, width]),
        _ => Err("expected a whole number above 0, or two as H,W"),
    }
}

pub(crate) fn shape(text: &str) -> Result<Shape, &'static str> {
    match numbers(text).filter(|numbers| !numbers.contains(&0)).as_deref() {
        Some(&[n, c, h, w]) => Ok(Shape::new(n, c, h, w)),
        _ => Err("expected four whole numbers above 0, as N,C,H,W"),
    }
}

pub(super) fn padding(text: &str) -> Result<Padding, &'static str> {
    match numbers(text).as_deref() {
        None if text == "same" => Ok(Padding::Same),
        Some(&[all]) => Ok(Padding::Sides([all; 4])),
        Some(&[y, x]) => Ok(Padding::Sides([y, x, y, x])),
        Some(&[top, left, bottom, right]) => Ok(Padding::Sides([top, left, bottom, right])),
        _ => Err("expected a whole number, H,W, TOP,LEFT,BOTTOM,RIGHT or same"),
    }
}

pub(crate) fn element(text: &str) -> Result<Index, &'static str> {
    match numbers(text).as_deref() {
        Some(&[n, c, y, x]) => Ok(Index::new(n, c, y, x)),
        _ => Err("expected four whole numbers, as N,C,Y,X"),
    }
}

pub(crate) fn pixel(text: &str) -> Result<[usize; 2], &'static str> {
    match numbers(text).as_deref() {
        Some(&[y, x]) => Ok([y, x]),
        _ => Err("expected two whole numbers, as Y,X"),
    }
}
