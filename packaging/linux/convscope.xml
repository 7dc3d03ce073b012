<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-convscope">
    <comment>convscope scene</comment>
    <sub-class-of type="text/plain"/>
    <icon name="convscope"/>
    <glob pattern="*.convscope"/>
  </mime-type>
</mime-info>
