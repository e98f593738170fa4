// A stage's way out: its pointwise layers, forward and back.

const IN_AREA = IN_ROWS * IN_COLUMNS;
const OUT_AREA = OUT_ROWS * OUT_COLUMNS;
const OUT_SIZE = OUT_CHANNELS * OUT_AREA;
const GOLDEN = 0x9E3779B9u;

struct Point {
    value: vec4f,
    derivative: vec4f,
}

fn relu_layer(point: Point) -> Point {
    let is_off = point.value <= vec4f(0.0);
    return Point(select(point.value, vec4f(0.0), is_off), select(point.derivative, vec4f(0.0), is_off));
}

// Some GPUs' tanh overflows to NaN, long after it has reached ±1.
fn tanh_layer(point: Point) -> Point {
    let y = tanh(clamp(point.value, vec4f(-15.0), vec4f(15.0)));
    return Point(y, point.derivative * (1.0 - y * y));
}

fn sigmoid_layer(point: Point) -> Point {
    let y = 1.0 / (1.0 + exp(-max(point.value, vec4f(-80.0))));
    return Point(y, point.derivative * y * (1.0 - y));
}

// WGSL has no erf. The normal distribution's tail is its density times a polynomial in t.
fn gelu_layer(point: Point) -> Point {
    let x = clamp(point.value, vec4f(-12.0), vec4f(12.0));
    let density = 0.39894228 * exp(-0.5 * x * x);
    let t = 1.0 / (1.0 + 0.2316419 * abs(x));
    let tail = density * t * (0.31938153 + t * (-0.35656378 + t * (1.78147794 + t * (-1.82125598 + t * 1.33027443))));
    let below = select(1.0 - tail, tail, x < vec4f(0.0));
    return Point(point.value * below, point.derivative * (below + x * density));
}

fn scramble(bits: vec4u) -> vec4u {
    var x = (bits ^ (bits >> vec4u(16u))) * 0x85EBCA6Bu;
    x = (x ^ (x >> vec4u(13u))) * 0xC2B2AE35u;
    return x ^ (x >> vec4u(16u));
}

// The spec's mask, for element `element` of a sample's `elements`.
fn dropout(point: Point, layer_key: u32, threshold: u32, scale: f32, element: u32, elements: u32, quad: u32) -> Point {
    if control.batch == 0u {
        return point;
    }
    let key = scramble(vec4u(layer_key) + control.step + GOLDEN);
    let index = (control.first + 4u * quad + LANES) * elements + element;
    let factor = select(vec4f(0.0), vec4f(scale), scramble(key + (index + 1u) * GOLDEN) >= vec4u(threshold));
    return Point(point.value * factor, point.derivative * factor);
}

fn index_of(feature: u32, quad: u32) -> u32 {
    return feature * control.quads + quad;
}

fn finish(feature: u32, quad: u32, value: vec4f) {
    var point = Point(value, vec4f(1.0));
// CHAIN
    #output[index_of(feature, quad)] = point.value;
    if HAS_DERIVATIVE && control.batch > 0u {
        #derivative[index_of(feature, quad)] = point.derivative;
    }
}

// Takes this stage's share of its input's gradient through the pointwise layers of the stage that made that input.
fn pass_back(feature: u32, quad: u32, gradient: vec4f) {
    let at = index_of(feature, quad);
    var passed = gradient;
    if INPUT_IS_RECTIFIED {
        passed = select(passed, vec4f(0.0), #rectified_input[at] <= vec4f(0.0));
    }
    if INPUT_HAS_DERIVATIVE {
        passed *= #input_derivative[at];
    }
    if ACCUMULATES {
        passed += #input_gradient[at];
    }
    #input_gradient[at] = passed;
}

// Along one axis of so many outputs: the first output whose window covers an input position, and how many do.
fn covering(position: u32, outputs: u32) -> vec2u {
    let padded = position + PADDING;
    let first = (max(padded + STRIDE, WINDOW) - WINDOW) / STRIDE;
    return vec2u(first, max(min(padded / STRIDE + 1u, outputs), first) - first);
}

