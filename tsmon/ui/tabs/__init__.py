"""The tabs of the run page.

To add the tab `machine`, write the class `MachineTab` in `machine.py`, and name it in `keys.TABS`.
`base.RunTab` says what a tab is given, and `config.py` is a short example.
"""
