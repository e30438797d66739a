package main

func Example() {
	main()
	// Output:
	// Salary: 85,000 (changed: false)
	// City: Basel (changed: true)
	// Plan: Plus (changed: false)
}
