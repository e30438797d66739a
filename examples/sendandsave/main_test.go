package main

func Example() {
	main()
	// Output:
	// letssign saved: true
	// documenso saved: true
	// docusign saved: true
	// dropboxsign saved: true
}
