// Average pooling. The padding counts.
{% extends "include/each_tap.wgsl" %}
{% block start %}
    var sum = LongSum();
{% endblock %}
{% block tap %}
            sum = add_term(sum, input_at(plane, y, x) / f32(layer.size.x * layer.size.y));
{% endblock %}
{% block result %}total(sum){% endblock %}
