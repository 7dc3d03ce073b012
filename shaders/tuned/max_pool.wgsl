// Max pooling. The padding never wins.
{% extends "include/each_tap.wgsl" %}
{% block start %}
    var minus_infinity = vec4u(0xff800000u);
    var largest = bitcast<vec4f>(minus_infinity);
{% endblock %}
{% block tap %}
            let value = input_at(plane, y, x);
            largest = select(largest, value, exceeds(value, largest) & vec4(is_inside));
{% endblock %}
{% block result %}largest{% endblock %}
