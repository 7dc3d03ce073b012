// Adds up the windows whose maximum lay on this pixel.
{% extends "include/each_tap.wgsl" %}
{% block bindings %}
@group(0) @binding(5) var<storage> winners: array<Quad>;
{% endblock %}
{% block start %}
    var sum = LongSum();
{% endblock %}
{% block tap %}
            if is_inside {
                let window = input_address(plane, y, x);
                sum = add_term(sum, select(vec4f(), vec4f(input[window]), vec4f(winners[window]) == tap));
            }
{% endblock %}
{% block result %}total(sum){% endblock %}
