<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="a" time="0.000773" classname="test"/>
	<testsuite name="g" time="0.000576" disabled="0" errors="0" tests="2" failures="1" skipped="0">
		<testcase name="b" time="0.000110" classname="test"/>
		<testcase name="c" time="0.000185" classname="test" failure="wrong">
			<failure type="testCodeFailure" message="wrong">
Error [ERR_TEST_FAILURE]: wrong
    at async Promise.all (index 0) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: wrong
      at TestContext.&lt;anonymous> (/work/nd/s.test.js:2:75)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Suite.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Promise.all (index 0)
      at async Suite.run (node:internal/test_runner/test:1135:7)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7)
}
			</failure>
		</testcase>
	</testsuite>
	<testcase name="d" time="0.000074" classname="test">
		<skipped type="skipped" message="true"/>
	</testcase>
	<testcase name="e" time="0.000066" classname="test">
		<skipped type="todo" message="true"/>
	</testcase>
	<!-- tests 5 -->
	<!-- suites 1 -->
	<!-- pass 2 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 78.923695 -->
</testsuites>
