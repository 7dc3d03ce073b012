// The number of the first tap that holds a window's maximum.
{% extends "include/each_tap.wgsl" %}
{% block start %}
    var largest = vec4f();
    var winner = vec4f();
    var is_first = true;
{% endblock %}
{% block tap %}
            if is_inside {
                let value = input_at(plane, y, x);
                let wins = exceeds(value, largest) | vec4(is_first);
                largest = select(largest, value, wins);
                winner = select(winner, tap, wins);
                is_first = false;
            }
{% endblock %}
{% block result %}winner{% endblock %}
