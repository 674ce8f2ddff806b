<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="2" tests="5" time="0.035" timestamp="2027-01-02T14:23:18.060555+00:00"><testcase classname="test_s.T" name="test_a" time="0.000" /><testcase classname="test_s.T" name="test_b" time="0.000" /><testcase classname="test_s.T" name="test_c" time="0.000"><failure message="AssertionError: wrong">self = &lt;test_s.T testMethod=test_c&gt;

&gt;   def test_c(self): self.fail("wrong")
                      ^^^^^^^^^^^^^^^^^^
E   AssertionError: wrong

test_s.py:5: AssertionError</failure></testcase><testcase classname="test_s.T" name="test_d" time="0.000"><skipped type="pytest.skip" message="later">/work/py/test_s.py:6: later</skipped></testcase><testcase classname="test_s.T" name="test_e" time="0.000"><skipped type="pytest.xfail" message="" /></testcase></testsuite></testsuites>