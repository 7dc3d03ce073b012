// e^v - 1, without cancelling near zero.
fn exp_less_one(v: vec4f) -> vec4f {
    let series = v * (1.0 + v / 2.0 * (1.0 + v / 3.0 * (1.0 + v / 4.0 * (1.0 + v / 5.0 * (1.0 + v / 6.0)))));
    return select(exp(v) - 1.0, series, abs(v) < vec4f(0.25));
}

// A driver's own tanh may overflow, and lose its digits near zero.
fn steady_tanh(v: vec4f) -> vec4f {
    let e = exp_less_one(-2.0 * abs(v));
    return select(sign(v) * -e / (e + 2.0), v, is_nan(v));
}

// Abramowitz and Stegun's 7.1.26, and the Taylor series where that would cancel.
fn erf(v: vec4f) -> vec4f {
    let t = 1.0 / (1.0 + 0.3275911 * abs(v));
    let tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let s = v * v;
    let series = 1.128379167 * v * (1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0 - s / 216.0))));
    return select(sign(v) * (1.0 - tail * exp(-s)), series, s < vec4f(0.16));
}

// NaN stays NaN, as in PyTorch, although min and max may drop it.
fn activate(v: vec4f) -> vec4f {
    let a = layer.activation_params.x;
    let b = layer.activation_params.y;
    switch layer.activation {
        case 1u: { // ReLU: as integers, the negative floats but NaN are those up to -infinity
            return select(v, vec4f(0.0), bitcast<vec4i>(v) <= vec4i(-0x800000));
        }
        case 2u: { // leaky ReLU
            if 0.0 < a && a < 1.0 {
                return max(v, a * v);
            }
            return select(v, a * v, v < vec4f(0.0));
        }
        case 3u: { // clip, and ReLU6
            return select(min(max(v, vec4f(a)), vec4f(b)), v, is_nan(v));
        }
        case 4u: { // sigmoid
            return 1.0 / (1.0 + exp(-v));
        }
        case 5u: { // mish: v * tanh(ln(1 + e^v)), in a form that cannot overflow
            let e = exp(min(v, vec4f(20.0)));
            let n = e * (e + 2.0);
            return v * (n / (n + 2.0));
        }
        case 6u: { // hard swish
            return v * clamp(a * v + b, vec4f(0.0), vec4f(1.0));
        }
        case 7u: { // SiLU
            return v / (1.0 + exp(-v));
        }
        case 8u: { // tanh
            return steady_tanh(v);
        }
        case 9u: { // GELU
            return v * (0.5 + 0.5 * erf(0.707106781 * v));
        }
        default: {
            return v;
        }
    }
}

// Where a sum takes several dispatches, the output is in f32, so that no part of it is rounded.
alias OutputReal = {{ output_precision or precision }};
alias OutputQuad = vec4<OutputReal>;

// The first dispatch of a sum adds the bias, later ones add what is already there, and only the
// last one activates.
fn finish(part: vec4f, bias: Quad, so_far: OutputQuad) -> OutputQuad {
    let sum = part + select(vec4f(so_far), vec4f(bias), layer.first_channel == 0u);
    if layer.end_channel < layer.channels {
        return OutputQuad(sum);
    }
    return OutputQuad(activate(sum));
}

