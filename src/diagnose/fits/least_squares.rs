use crate::math::statistics::dot;

/// How many more distinct outputs than parameters a fit needs, to be more than a way through them.
const SPARE_POINTS: usize = 8;

/// Solves the normal equations by Cholesky's method. A slight ridge keeps at zero what the input
/// leaves open, as equal colour channels do.
pub(crate) fn least_squares(columns: &[Vec<f64>], target: &[f64]) -> Vec<f64> {
    let mut lower: Vec<Vec<f64>> = Vec::new();
    let mut solution = Vec::new();
    for column in columns {
        let mut row = Vec::new();
        for (other, above) in columns.iter().zip(&lower) {
            row.push((dot(column, other) - dot(&row, above)) / above[row.len()]);
        }
        let diagonal =
            (dot(column, column) * (1.0 + 1e-8) - dot(&row, &row)).max(f64::MIN_POSITIVE).sqrt();
        solution.push((dot(column, target) - dot(&row, &solution)) / diagonal);
        row.push(diagonal);
        lower.push(row);
    }
    for (j, row) in lower.iter().enumerate().rev() {
        solution[j] /= row[j];
        let known = solution[j];
        solution[..j].iter_mut().zip(row).for_each(|(value, factor)| *value -= factor * known);
    }
    solution
}

/// An F-test: whether `parameters` lower the squared error of `count` points far more than as many
/// would by chance.
pub(crate) fn beats_chance([before, after]: [f64; 2], count: usize, parameters: usize) -> bool {
    count >= 2 * parameters + SPARE_POINTS
        && (before - after) / parameters as f64 > 30.0 * after / (count - parameters) as f64
}
